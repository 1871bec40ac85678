"""Joining the process group. mmengine's own launchers need a GPU."""

import torch
from mmengine.dist import init_dist, is_distributed

from h2o_former.errors import InputError


def join_processes(launcher: str) -> None:
    if launcher == "none" or is_distributed():
        return
    try:
        if torch.cuda.is_available():
            init_dist(launcher, backend="nccl")
        else:
            torch.distributed.init_process_group("gloo")
    except (KeyError, ValueError) as error:
        raise InputError(f"--launcher {launcher}: not started by that launcher ({error})") from None
