"""Where calls are carried out: by the core in this process, or over a link."""
