# Scores each run on clean skeletons, and on ones with an estimator's faults.
task = "sweep"
base = "action/fast_fpha-gt"
split = "test"
cells = [
    dict(name="Clean"),
    dict(name="Faulty", test_augment=dict(joint_noise_mm=10, depth_drift_mm=20, absent_frames=0.2)),
]
seeds = [0, 1, 2]
