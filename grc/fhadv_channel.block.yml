id: fhadv_channel

label: FH Channel

category: '[fhadv]'

flags: [python]

parameters:
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '10'
- id: offset_hz
  label: Carrier Offset (Hz)
  dtype: real
  default: '0'
- id: phase
  label: Phase (rad)
  dtype: real
  default: '0'
  hide: part
- id: delay
  label: Delay (samples)
  dtype: real
  default: '0'
  hide: part
- id: clock_ppm
  label: Clock Error (ppm)
  dtype: real
  default: '0'
  hide: part
- id: gain_db
  label: Gain (dB)
  dtype: real
  default: '0'
  hide: part
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
- id: echoes
  label: Echoes
  dtype: raw
  default: ()
  hide: part
  category: Advanced
- id: dc
  label: DC Offset
  dtype: complex
  default: '0'
  hide: part
  category: Advanced
- id: image
  label: IQ Image Gain
  dtype: complex
  default: '0'
  hide: part
  category: Advanced
- id: bits
  label: Bits
  dtype: int
  default: '0'
  hide: part
  category: Advanced
- id: signal_power
  label: Signal Power
  dtype: raw
  default: None
  hide: part
  category: Advanced
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: 12.8e6
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: complex

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ delay >= 0 }
- ${ -1000 <= clock_ppm <= 1000 }
- ${ bits == 0 or 2 <= bits <= 24 }
- ${ sample_rate > 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.channel(
        snr_db=${snr_db},
        offset_hz=${offset_hz},
        phase=${phase},
        delay=${delay},
        clock_ppm=${clock_ppm},
        gain_db=${gain_db},
        seed=${seed},
        echoes=${echoes},
        dc=${dc},
        image=${image},
        bits=${bits},
        signal_power=${signal_power},
        sample_rate=${sample_rate},
    )
  callbacks:
  - set_snr_db(${snr_db})
  - set_offset_hz(${offset_hz})

documentation: |-
  A simulated channel: one sample out for each sample in. Tags move with their samples.

  SNR: signal power over the noise in the whole sample rate, in dB; float('inf') adds none.
  Signal Power: what the SNR refers to; None takes it from burst tags, and is 1 without them.
  Echoes: further paths, as ((delay in samples, complex gain), ...).
  DC Offset: relative to the signal's RMS.
  IQ Image Gain: complex gain of the mirrored signal.
  Bits: quantises I and Q to a full scale of 1; 0 does not.

file_format: 1
