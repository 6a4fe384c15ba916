id: fhadv_json_sink

label: JSON Sink

category: '[fhadv]'

flags: [python]

parameters:
- id: address
  label: ZMQ Address
  dtype: string
  default: ''
- id: path
  label: File
  dtype: file_save
  default: '-'
- id: force
  label: Overwrite
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part

inputs:
- domain: message
  id: in
  optional: false

asserts:
- ${ not address or address.rpartition(':')[2].isdigit() }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.json_sink(
        address=${address},
        path=${path},
        force=${force},
    )

documentation: |-
  Verdicts or packets as JSON, one object each. Positions are in samples, and payloads in hexadecimal.

  ZMQ Address: where a PUB socket binds: a port on loopback, or tcp://HOST:PORT; empty for none.
  File: gets one object a line; - is standard output, empty is none.

file_format: 1
