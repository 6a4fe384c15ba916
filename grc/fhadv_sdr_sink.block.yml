id: fhadv_sdr_sink

label: FH SDR Sink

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
- id: peak
  label: Input Peak
  dtype: real
  default: '3'
  hide: part
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: complex

asserts:
- ${ frequency >= 0 }
- ${ sample_rate > 0 }
- ${ peak > 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.sdr_sink(
        device=${device},
        frequency=${frequency},
        sample_rate=${sample_rate},
        gain=${gain},
        peak=${peak},
        plan=${plan},
    )
  callbacks:
  - set_gain(${gain})

documentation: |-
  Transmits through gr-soapy, resampled to the radio's rate and with tx_sob and tx_eob tags. Nothing is sent until you name a device and a frequency. Use a cable and attenuators: radiating needs a licence or a shielded room.

  Device: a SoapySDR device, such as driver=hackrf.
  Frequency: where the plan's 0 Hz lies on the air, in Hz. The radio is tuned so that its DC spike lies beside the bands if the rate allows, and else between them.
  Sample Rate: the radio's own, 4e6 or more.
  Gain: in dB; None is the radio's lowest.
  Input Peak: the input's largest amplitude. 3 suits a signal of RMS 1 plus any over-the-air perturbation. Input that would clip stops the flowgraph.

file_format: 1
