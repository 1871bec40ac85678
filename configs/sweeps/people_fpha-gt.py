# Leaves out one person at a time, training on all the sequences of the other five.
task = "sweep"
base = "action/fast_fpha-gt"
split = "test"
grid = {"dataset.test_subjects": [[1], [2], [3], [4], [5], [6]]}
