"""The default detector. `detect`, `Monitor` and their joint forms are four uses of one line:

    baseline -> scores -> calibration -> events

`loop` takes a row along it, `system` takes a row of several channels, and `hindsight` rehearses a whole series first.
"""
