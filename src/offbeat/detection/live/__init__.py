"""Live detection: a verdict uses only the rows up to its own.

    monitor > core > update > offbeat.detector    the default method, on the arrays of `fleet`
                            > delegates > recipe  any other, series by series

`rules` turns the options into what the kernels read. `wording` and `notes` turn what they find into sentences.
`context` runs `detection.context` around the detector, and `forecast` runs the detector ahead.
"""

from offbeat.detection.live.monitor import Monitor

__all__ = ["Monitor"]
