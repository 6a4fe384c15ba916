id: fhadv_channel

label: FH Channel

category: '[fhadv]'

flags: [python]

parameters:
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '10'
- id: room
  label: Room
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No (a cable)', 'Yes']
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
- id: origin
  label: Origin (Hz)
  dtype: real
  default: '0'
  hide: ${ 'part' if room else 'all' }
  category: Advanced
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: ${ 'part' if room else 'all' }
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
        room=${room},
        origin=${origin} if ${room} else 0,
        plan=${plan} if ${room} else None,
    )
  callbacks:
  - set_snr_db(${snr_db})
  - set_offset_hz(${offset_hz})

documentation: |-
  A simulated channel: one sample out for each sample in, and at the end what a delay still holds. Tags move with their samples.

  SNR: signal power over the noise in the whole sample rate, in dB; float('inf') adds none.
  Room: adds amplifier compression, fading multipath, oscillator error, phase noise, other emitters and an 8-bit receiver, drawn afresh at each tagged burst. Carrier Offset and Clock Error add to the room's own.
  Origin, Hop Plan: where the room's receiver and tone lie; the origin is Hz from the stream's centre to the plan's 0 Hz.
  Signal Power: what the SNR refers to; None takes it from burst tags, checked against the samples, and is 1 without them.
  Echoes: further paths, as ((delay in samples, complex gain), ...).
  DC Offset: relative to the signal's RMS.
  IQ Image Gain: complex gain of the mirrored signal.
  Bits: quantises I and Q to a full scale of 1; 0 does not.

file_format: 1
