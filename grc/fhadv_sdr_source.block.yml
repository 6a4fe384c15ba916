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
  default: '0'
- id: gain
  label: Gain (dB)
  dtype: raw
  default: None
- id: agc
  label: AGC
  dtype: bool
  default: 'False'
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
- id: band
  label: Band
  dtype: raw
  default: None
  hide: part
- id: seconds
  label: Length (s)
  dtype: real
  default: '0'
  hide: part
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
- ${ sample_rate >= 0 }
- ${ bandwidth >= 0 }
- ${ channel >= 0 }
- ${ seconds >= 0 }
- ${ not agc or gain is None }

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
        agc=${agc},
        bandwidth=${bandwidth},
        antenna=${antenna},
        channel=${channel},
        clock_source=${clock_source},
        band=${band},
        seconds=${seconds},
        plan=${plan},
    )
  callbacks:
  - set_gain(${gain})

documentation: |-
  Receives through gr-soapy at the radio's own rate. Its tags tell our other blocks the rate, the tuning, the time and each overflow. A setting that the radio does not take is an error, and so is a radio that stops.

  Device: a SoapySDR device, such as driver=hackrf.
  Frequency: where the plan's 0 Hz lies on the air, in Hz. The radio is tuned so that its DC spike lies beside the bands if the rate allows, and else between them.
  Sample Rate: the radio's own; 0 chooses one that suits it.
  Gain: in dB; None is the radio's lowest.
  Bandwidth: of its analogue filter; 0 chooses one that passes the bands.
  Antenna, Clock Source: the driver's names. Empty leaves its choice, or on a LimeSDR picks the port for the frequency.
  Channel: of a radio with several, from 0.
  AGC: let the radio choose its gain. It then changes within a burst, so leave this off for measurements.
  Band: receive only this one of the plan's bands, from 0 for the lowest. None is all, or band 0 on a radio too slow for all, such as an RTL-SDR.
  Length: end after so many seconds; 0 is endless.

file_format: 1
