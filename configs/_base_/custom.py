data_root = "data/custom"
dataset = dict(type="Custom")
