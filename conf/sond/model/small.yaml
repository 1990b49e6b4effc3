# For runs of a minute or less.
defaults: [compact, _self_]
channels: 32
