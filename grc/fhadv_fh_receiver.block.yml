id: fhadv_fh_receiver

label: FH Receiver

category: '[fhadv]'

flags: [python]

parameters:
- id: key
  label: Key
  dtype: string
  default: fhadv
  hide: part
- id: bytes_out
  label: Byte Output
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: live
  label: Live Source
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: origin
  label: Origin (Hz)
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: complex

outputs:
- domain: stream
  dtype: byte
  optional: true
  hide: ${ not bytes_out }
- domain: message
  id: packets
  optional: true

asserts:
- ${ sample_rate >= 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.fh_receiver(
        key=${key},
        bytes_out=${bytes_out},
        live=${live},
        sample_rate=${sample_rate},
        origin=${origin} or None,
        plan=${plan},
    )

documentation: |-
  The friendly receiver. It finds bursts by their preamble, with up to 125 kHz of carrier error, and needs no tags.

  packets: a PDU for each packet, with crc_ok, bit_errors (for the test pattern), offset_hz and more.
  Byte Output: the payloads whose CRC holds, as a stream with packet_len tags.
  Live Source: when 0.2 s behind, skip samples and say how many.

  Sample Rate (samples a second) and Origin (Hz from the stream's centre to the plan's 0 Hz): 0 follows the stream's tags, which SigMF Source and SDR Source set; a value overrules them. A stream that holds only one band gives that band's classes.

file_format: 1
