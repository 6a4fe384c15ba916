id: fhadv_to_radio

label: FH To Radio

category: '[fhadv]'

flags: [python]

parameters:
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: 4e6
- id: peak
  label: Input Peak
  dtype: real
  default: '3'
  hide: part
- id: device
  label: Device
  dtype: raw
  default: None
  hide: part
- id: frequency
  label: Frequency (Hz)
  dtype: real
  default: '0'
  hide: part
- id: gain
  label: Gain (dB)
  dtype: raw
  default: None
  hide: part
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: part
  category: Advanced
- id: timeout
  label: Timeout (s)
  dtype: real
  default: '3'
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: complex

outputs:
- domain: stream
  dtype: complex
- domain: message
  id: metadata
  optional: true

asserts:
- ${ sample_rate > 0 }
- ${ peak > 0 }
- ${ timeout >= 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.to_radio(
        sample_rate=${sample_rate},
        peak=${peak},
        device=${device},
        frequency=${frequency},
        gain=${gain},
        plan=${plan},
        timeout=${timeout},
    )

documentation: |-
  Put this before a stock radio block, such as a USRP Sink, and set that block's centre frequency to fhadv.radio_centre(frequency, sample_rate), where frequency is the plan's 0 Hz on the air. It resamples, shifts and scales the stream, ends it with enough silence to empty the radio's queue, and counts underruns.

  Sample Rate: the radio's.
  Input Peak: the input's largest amplitude. 3 suits a signal of RMS 1 plus any over-the-air perturbation. Input that would clip stops the flowgraph.
  Device, Frequency, Gain: the radio's, for the record. Once Device is not None, the flowgraph refuses to start until Device and Frequency are named.
  Timeout: the flowgraph fails when the radio has moved no samples for so long; 0 waits for ever.

  Connect metadata to an FH SigMF Sink, to store the radio's settings and underruns in the transmitter's record.

file_format: 1
