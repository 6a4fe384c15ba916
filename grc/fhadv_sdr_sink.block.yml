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
  default: '0'
- id: gain
  label: Gain (dB)
  dtype: raw
  default: None
- id: peak
  label: Input Peak
  dtype: real
  default: '3'
  hide: part
- id: bandwidth
  label: Bandwidth (Hz)
  dtype: real
  default: '0'
  hide: part
- id: antenna
  label: Antenna
  dtype: string
  default: ''
  hide: part
- id: channel
  label: Channel
  dtype: int
  default: '0'
  hide: part
- id: clock_source
  label: Clock Source
  dtype: string
  default: ''
  hide: part
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: part
  category: Advanced
- id: plan_from
  label: Plan from Recording
  dtype: file_open
  default: ''
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: complex

outputs:
- domain: message
  id: metadata
  optional: true

asserts:
- ${ frequency >= 0 }
- ${ sample_rate >= 0 }
- ${ bandwidth >= 0 }
- ${ channel >= 0 }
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
        bandwidth=${bandwidth},
        antenna=${antenna},
        channel=${channel},
        clock_source=${clock_source},
        plan=${plan},
        plan_from=${plan_from},
    )
  callbacks:
  - set_gain(${gain})

documentation: |-
  Transmits through gr-soapy. Nothing is sent until you name a device and a frequency. Use a cable and attenuators: radiating needs a licence or a shielded room. A setting that the radio does not take is an error, and so is a radio that stops.

  Device: a SoapySDR device, such as driver=hackrf.
  Frequency: where the plan's 0 Hz lies on the air, in Hz. The radio is tuned so that its DC spike lies beside the bands if the rate allows, and else between them.
  Sample Rate: the radio's own; 0 chooses one that suits it.
  Gain: in dB; None is the radio's lowest.
  Bandwidth: of its analogue filter; 0 chooses one that passes the bands.
  Antenna, Clock Source: the driver's names. Empty leaves its choice, or on a LimeSDR picks the port for the frequency.
  Channel: of a radio with several, from 0.
  Input Peak: the input's largest amplitude. 3 suits a signal of RMS 1 plus any over-the-air perturbation. Input that would clip stops the flowgraph.
  Plan from Recording: a recording whose stored hop plan applies, usually the one that is played.

  Connect metadata to an FH SigMF Sink, to store the radio's settings and underruns in the transmitter's record.

file_format: 1
