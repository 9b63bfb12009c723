"""The pieces that panels are put together from. Each has a `box` and can `draw` a reading."""
