"""Left or right hand: a finder, a judge, the file that holds both, and their training."""
