"""`given`: what the drivers imply for each row, by a robust regression on a sample of the rows.

    cells > basis > fitting > implying

`cells` turns the columns into numbers, and `basis` those into features. Looking back there is one fit, to the whole
series. Live it is made again as rows come.
"""
