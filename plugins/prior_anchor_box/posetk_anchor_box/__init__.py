"""The pose priors of the partial configuration method of Roberts, McKenna and Ricketts."""

import posetk
from posetk_anchor_box.anchor_box import AnchorBoxPrior
from posetk_anchor_box.pose_odds import PoseOddsPrior


@posetk.hookimpl
def register_priors() -> list[type[posetk.Prior]]:
    return [AnchorBoxPrior, PoseOddsPrior]
