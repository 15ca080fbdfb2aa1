"""From torch code to a graph, all or nothing. What cannot be vouched for is a black box."""
