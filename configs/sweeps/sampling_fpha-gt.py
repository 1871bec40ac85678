_base_ = "sampling_h2o.py"

base = "action/fast_fpha-gt"
