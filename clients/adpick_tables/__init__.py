"""The one reader of users' tables: click files, impression logs and reports.

`sources` turns a file into rows of text, `table` finds the header and the columns among them,
and `cells` says what the text means.
"""
