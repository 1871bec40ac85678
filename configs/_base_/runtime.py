work_dir = None  # work_dirs/<task>/<config's name>
load_from = None
average_weights = 0.0
cache_dir = None  # $H2O_FORMER_CACHE, or ~/.cache/h2o_former
device = "auto"
precision = "auto"
randomness = dict(seed=0, deterministic=False)
default_hooks = dict(logger=dict(interval=50), checkpoint=dict(interval=1, max_keep_ckpts=1))
custom_hooks = []
visualizer = dict(vis_backends=[dict(type="LocalVisBackend")])
