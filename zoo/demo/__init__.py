"""The page of `zoo-demo`: a thin cover over `zoo.predict`. Its server needs the extra `demo`."""
