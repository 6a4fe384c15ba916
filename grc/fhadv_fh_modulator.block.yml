id: fhadv_fh_modulator

label: FH Modulator

category: '[fhadv]'

flags: [python]

parameters:
- id: signal_class
  label: Class
  dtype: int
  default: '0'
- id: pdus
  label: Input
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['Byte stream', 'PDUs']
- id: length_tag
  label: Length Tag
  dtype: string
  default: packet_len
  hide: ${ 'all' if pdus else 'part' }
- id: gap
  label: Gap (s)
  dtype: real
  default: '0'
- id: patterns
  label: Hop Patterns
  dtype: int
  default: '0'
- id: payload_bytes
  label: Bytes per Burst
  dtype: int
  default: '32'
  hide: ${ 'all' if pdus else 'part' }
- id: amplitude
  label: Amplitude (RMS)
  dtype: real
  default: '1'
  hide: part
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
- id: key
  label: Key
  dtype: string
  default: fhadv
  hide: part
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: byte
  hide: ${ pdus }
- domain: message
  id: pdus
  hide: ${ not pdus }

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ signal_class >= -1 }
- ${ gap >= 0 }
- ${ 0 <= patterns <= 256 }
- ${ 1 <= payload_bytes <= 255 }
- ${ amplitude > 0 }
- ${ seed >= 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.fh_modulator(
        signal_class=${signal_class},
        gap=${gap},
    % if str(pdus) == 'True':
        pdus=True,
    % else:
        payload_bytes=${payload_bytes},
        length_tag=${length_tag},
    % endif
        amplitude=${amplitude},
        seed=${seed},
        key=${key},
        plan=${plan},
        patterns=${patterns},
    )
  callbacks:
  - set_signal_class(${signal_class})

documentation: |-
  Your own bytes or packets as BPSK frequency-hopping bursts. A PDU, or a packet of a tagged stream, leaves at once and comes out of FH Receiver with its own length. Other bytes go in bursts of Bytes per Burst; a rest follows when the input pauses or ends.

  Class: 0 and 1 hop 500 times a second, 2 and 3 1000 times; even classes use 0-1.6 MHz, odd ones 1.6-3.2 MHz. -1 takes each in turn. A change holds from the next burst.
  Gap: seconds of silence after each burst.
  Hop Patterns: each class cycles through this many hop patterns, as the attacker's prepared method needs. 0 gives every burst fresh hops.
  Key: sets the hop sequence; the receiver needs the same.
  Hop Plan: your own classes and rates, instead of the paper's at 12.8 MS/s.

file_format: 1
