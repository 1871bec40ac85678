data_root = "data/h2o"
dataset = dict(type="H2O", camera="cam4", images="auto")
