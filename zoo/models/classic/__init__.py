"""The networks for small pictures: the toolbox's two, LeNet and our own fast CNN."""
