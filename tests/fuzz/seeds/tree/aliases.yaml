---
a: &a [x, "y", !!str 1]
b: &b {k: *a, l: [*a, *a]}
c: {<<: [*b, {m: ~}], k: 2}
? d
: |
  text
