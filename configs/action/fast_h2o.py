_base_ = ["../_base_/fast_classifier.py", "../_base_/h2o.py"]

augment = dict(wrong_object=0.1, dropped_slots=0.05)
timeline = True
