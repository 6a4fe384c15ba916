id: fhadv_sdr_source

label: FH SDR Source

category: '[fhadv]'

flags: [python, throttle]

parameters:
- id: device
  label: Device
  dtype: string
  default: ''
- id: frequency
  label: Frequency (Hz)
  dtype: real
  default: '0'
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: 4e6
- id: gain
  label: Gain (dB)
  dtype: raw
  default: None
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: part
  category: Advanced

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ frequency >= 0 }
- ${ sample_rate > 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.sdr_source(
        device=${device},
        frequency=${frequency},
        sample_rate=${sample_rate},
        gain=${gain},
        plan=${plan},
    )
  callbacks:
  - set_gain(${gain})

documentation: |-
  Receives through gr-soapy at the radio's own rate. Its tags tell our other blocks the rate and tuning.

  Device: a SoapySDR device, such as driver=hackrf.
  Frequency: where the plan's 0 Hz lies on the air, in Hz. The radio is tuned so that its DC spike lies beside the bands if the rate allows, and else between them.
  Sample Rate: the radio's own, 4e6 or more.
  Gain: in dB; None is the radio's lowest.

file_format: 1
