id: fhadv_zeromq_sink

label: FH ZMQ PUSH Sink

category: '[fhadv]'

flags: [python]

parameters:
- id: address
  label: Address
  dtype: string
  default: '5555'

inputs:
- domain: stream
  dtype: complex

asserts:
- ${ not address or address.rpartition(':')[2].isdigit() }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.zeromq_sink(
        address=${address} or None,
    )

documentation: |-
  GNU Radio's ZMQ PUSH Sink with tags on, plus a sample counter and an end tag. It waits while nobody reads, and stays until its last sample has left.

  Address: a port on loopback, or tcp://HOST:PORT to bind elsewhere; empty sends nowhere. The link has no authentication.

file_format: 1
