id: fhadv_confidences

label: Class Confidences

category: '[fhadv]'

flags: [python]

parameters:
- id: classes
  label: Classes
  dtype: int
  default: '4'

inputs:
- domain: message
  id: verdicts
  optional: false

outputs:
- domain: stream
  dtype: float
  vlen: ${ classes }

asserts:
- ${ classes >= 2 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.confidences(
        classes=${classes},
    )

documentation: |-
  For Qt's vector or number sink: ten times a second, the mean probability (0 to 1) of each class over the verdicts since. A window without a signal counts as 0 for all.

file_format: 1
