"""The mathematics of SPD classifiers that needs no gradients, and so no Keras.

A few hundred trials are fitted here in less time than Keras takes to build one model. The layers
call the same functions wherever they can, and `zoo.models.spd.solved` copies a fit into them.
"""
