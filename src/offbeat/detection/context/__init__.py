"""What a series is judged beside: its drivers, its peers, its total or a limit. `detect` and `Monitor` share all of it.

readings > staging > resampling             one row for each step
                   > rounds > peers         what the group implies for each row, and the group's own series
                            > totals        the sum, and afterwards its `causes`
one series' rows   > drivers                what the drivers imply for each row
                   > newcomers, limits      events of their own, kept as `episodes`
"""
