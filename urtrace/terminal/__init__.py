"""Terminal output: text that is safe to print, colours, paging, progress and error messages."""
