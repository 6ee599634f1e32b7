suppressions: []
