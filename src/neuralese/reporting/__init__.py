"""Reports: one self-contained HTML page, or Markdown, for a ledger, an audit or a proof."""
