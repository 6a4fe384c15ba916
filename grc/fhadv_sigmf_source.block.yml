id: fhadv_sigmf_source

label: SigMF Source

category: '[fhadv]'

flags: [python]

parameters:
- id: path
  label: Recording
  dtype: file_open
  default: ''
- id: repeat
  label: Repeat
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: peak
  label: Scale to Peak
  dtype: real
  default: '0'
  hide: part
- id: origin
  label: Origin (Hz)
  dtype: raw
  default: None
  hide: part
  category: Advanced
- id: rate
  label: Sample Rate
  dtype: raw
  default: None
  hide: part
  category: Advanced
- id: datatype
  label: Datatype
  dtype: string
  default: ''
  hide: part
  category: Advanced
- id: channel
  label: Channel
  dtype: raw
  default: None
  hide: part
  category: Advanced
- id: select
  label: Select
  dtype: string
  default: ''
  hide: part
  category: Advanced
- id: swap_iq
  label: Swap I and Q
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
  category: Advanced

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ peak >= 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.sigmf_source(
        path=${path},
        repeat=${repeat},
        peak=${peak},
        origin=${origin},
        rate=${rate},
        datatype=${datatype},
        channel=${channel},
        select=${select},
        swap_iq=${swap_iq},
    )

documentation: |-
  Replays a SigMF pair, archive or collection, an IQ WAV or RF64 file, a .npy, GNU Radio file-meta or raw IQ file. Captures become rx_rate, rx_freq, rx_time and fhadv_origin tags; true classes become burst tags, and other annotations fhadv_annotation.

  Scale to Peak: if above 0, one gain for the whole recording makes this its largest amplitude.
  Origin: Hz from the capture's centre to the plan's 0 Hz, if not as stored.
  Sample Rate (samples a second) and Datatype (such as ci16_le or cs16): where the file or its name does not say, or to override the metadata.
  Swap I and Q: for a file that holds Q before I, which mirrors the spectrum.
  Channel and Select: which channel, and which recording of several.

file_format: 1
