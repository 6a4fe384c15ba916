id: fhadv_from_radio

label: FH From Radio

category: '[fhadv]'

flags: [python]

parameters:
- id: frequency
  label: Frequency (Hz)
  dtype: real
  default: '0'
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: 4e6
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
- id: device
  label: Device
  dtype: raw
  default: None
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

asserts:
- ${ frequency >= 0 }
- ${ sample_rate > 0 }
- ${ seconds >= 0 }
- ${ timeout >= 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.from_radio(
        frequency=${frequency},
        sample_rate=${sample_rate},
        band=${band},
        seconds=${seconds},
        device=${device},
        gain=${gain},
        plan=${plan},
        timeout=${timeout},
    )

documentation: |-
  Put this after a stock radio block, such as a USRP Source, and set that block's centre frequency to fhadv.radio_centre(frequency, sample_rate). It tags the stream with its tuning and the true time, and counts and marks overflows.

  Frequency: where the plan's 0 Hz lies on the air, in Hz.
  Sample Rate: the radio's. A radio whose tags give another is an error.
  Band: receive only this one of the plan's bands, from 0 for the lowest. None is all, or band 0 on a radio too slow for all, such as an RTL-SDR.
  Length: end after so many seconds; 0 is endless.
  Device, Gain: the radio's, for a recording to store.
  Timeout: the flowgraph fails when the radio has moved no samples for so long; 0 waits for ever.

file_format: 1
