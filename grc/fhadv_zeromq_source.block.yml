id: fhadv_zeromq_source

label: FH ZMQ PULL Source

category: '[fhadv]'

flags: [python, throttle]

parameters:
- id: address
  label: Address
  dtype: string
  default: '5555'

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ address.rpartition(':')[2].isdigit() }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.zeromq_source(
        address=${address},
    )

documentation: |-
  GNU Radio's ZMQ PULL Source with tags on. It ends when the sender's stream ends, counts lost samples and tags the gap fhadv_gap, and stops with a message on a malformed frame.

  Address: a port on loopback, or tcp://HOST:PORT.

file_format: 1
