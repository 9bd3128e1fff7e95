"""The default live method, as compiled loops over records that hold each series' whole state.

`clock.admit` places each row in time, and `judging.judge` then takes it through four stages:

    expect   baseline, from the seasons (season, periods, correlogram)
    score    views, each with its tail, and then calibration
    follow   following and tracking: an event is raised, grows and ends
    learn    learning from a calm row, rebasing after a lasting change, and recovery when that is undone

Constants that give no other reason were chosen on the development series of docs/accuracy.md.
"""
