# @package _global_
# Training on the corpus's own meetings alone.
voices: null
simulate: null
