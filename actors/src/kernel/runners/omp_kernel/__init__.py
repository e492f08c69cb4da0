"""omp's Python kernel. `kernel/frames.rs` describes its frames.

Invariant: it uses the standard library alone, and a plain cell imports nothing slow. That is why
`typing` is never imported, C modules stand in for `json`, `ast` and `signal`, and most imports are
inside functions.
"""
