# The video postprocessors of a config that neither lists nor disables them.
# The tracker is left out if the config lists another one.
tracker: tracking
others: [smoothing]
