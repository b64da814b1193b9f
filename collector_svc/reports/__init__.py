"""Reports. All of them read run summaries, which cover every run, so sampling changes none of them."""
