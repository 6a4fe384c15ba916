id: fhadv_sigmf_sink

label: SigMF Sink

category: '[fhadv]'

flags: [python]

parameters:
- id: path
  label: Base Name
  dtype: file_save
  default: capture
- id: datatype
  label: Datatype
  dtype: string
  default: cf32_le
  options: [cf32_le, ci16_le, ci8]
  hide: part
- id: force
  label: Overwrite
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: frequency
  label: Frequency (Hz)
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: origin
  label: Origin (Hz)
  dtype: raw
  default: None
  hide: part
  category: Advanced
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: complex
- domain: message
  id: verdicts
  optional: true
- domain: message
  id: metadata
  optional: true

asserts:
- ${ sample_rate >= 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.sigmf_sink(
        path=${path} or None,
        datatype=${datatype},
        force=${force},
        sample_rate=${sample_rate},
        frequency=${frequency},
        origin=${origin},
        plan=${plan},
    )

documentation: |-
  Records a stream as SigMF. rx_time, rx_freq and gap tags become captures; burst tags and verdicts become annotations. The pair opens even if the process is killed.

  Base Name: without the .sigmf-data ending; empty records nothing.
  Datatype: integer types clip at an amplitude of 1.
  Sample Rate (samples a second), Frequency (Hz) and Origin (Hz from it to the plan's 0 Hz): as they are, they follow the stream's tags; a value overrules a tag, as it must behind a stock resampler or mixer.

file_format: 1
