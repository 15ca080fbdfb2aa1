"""Proving an ordinarily trained recurrent cell right at all depths, with many small ellipsoids."""
