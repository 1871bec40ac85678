data_root = "data/fpha"
dataset = dict(type="FPHA", subset="all", protocol="official")
