id: fhadv_attacker

label: FH Attacker

category: '[fhadv]'

flags: [python]

parameters:
- id: model
  label: Model
  dtype: string
  default: compact
  options: [compact, vtcnn2, cldnn, resnet, compact-hardened]
- id: method
  label: Method
  dtype: string
  default: bpnt-jsma
  options: [prepared, generator, bpnt-jsma, nt-jsma, fgsm, i-fgsm, mi-fgsm, pgd, l2-pgd, strongest, noise, decoy]
- id: preset
  label: Preset
  dtype: string
  default: default
  options: [default, spectral, refreshed, paper]
  hide: ${ 'part' if method == 'bpnt-jsma' or preset != 'default' else 'all' }
- id: psr_db
  label: PSR Cap (dB)
  dtype: real
  default: '-10'
- id: over_air
  label: Over the Air
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: ${ 'all' if method in ('prepared', 'generator', 'noise', 'decoy') or interleave else 'none' }
- id: always_over_air
  label: Over the Air
  dtype: enum
  options: ['True']
  option_labels: ['Yes']
  hide: ${ 'none' if method in ('prepared', 'generator', 'noise', 'decoy') or interleave else 'all' }
- id: enabled
  label: Enabled
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: live
  label: Live Source
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
- id: interleave
  label: Interleave
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
- id: target
  label: Target Class
  dtype: raw
  default: None
  hide: part
  category: Advanced
- id: margin
  label: Margin (logits)
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: steps
  label: Most Steps
  dtype: raw
  default: None
  hide: part
  category: Advanced
- id: trim
  label: Trim Steps
  dtype: raw
  default: None
  hide: part
  category: Advanced
- id: options
  label: More Options
  dtype: raw
  default: '{}'
  hide: part
  category: Advanced
- id: prepared
  label: Prepared Set
  dtype: file_open
  default: ''
  hide: part
  category: Advanced
- id: generator
  label: Generator File
  dtype: file_open
  default: ''
  hide: part
  category: Advanced
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
  category: Advanced
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: origin
  label: Origin (Hz)
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: part
  category: Advanced
- id: device
  label: Device
  dtype: string
  default: cpu
  hide: part
  category: Advanced
- id: threads
  label: Threads
  dtype: int
  default: '0'
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: complex

outputs:
- domain: stream
  dtype: complex
- domain: message
  id: attack
  optional: true

asserts:
- ${ -200 <= psr_db <= 60 }
- ${ sample_rate >= 0 }
- ${ threads >= 0 }
- ${ margin >= 0 }
- ${ not ((over_air or interleave) and method == 'nt-jsma') }
- ${ not (margin and (over_air or method in ('prepared', 'generator', 'noise', 'decoy') or interleave)) }
- ${ not prepared or method == 'prepared' }
- ${ not generator or method in ('prepared', 'generator') }
- ${ preset == 'default' or (method == 'bpnt-jsma' and not over_air) }
- ${ trim is None or (trim >= 0 and method == 'bpnt-jsma' and not over_air) }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.attacker(
        model=${model},
        method=${method},
        preset=${preset},
        psr_db=${psr_db},
        over_air=${over_air},
        enabled=${enabled},
        live=${live},
        interleave=${interleave},
        target=${target},
        margin=${margin},
        steps=${steps},
        trim=${trim},
        prepared=${prepared},
        generator=${generator},
        seed=${seed},
        sample_rate=${sample_rate},
        origin=${origin} or None,
        plan=${plan},
        device=${device},
        threads=${threads},
        **${options},
    )
  callbacks:
  - set_psr_db(${psr_db})
  - set_enabled(${enabled})

documentation: |-
  Adds a perturbation to your own outgoing samples, so that a classifier gives a wrong class. Length and tags are the input's, and gaps stay silent.

  Model: a shipped one, a file from "fhadv train", or file.py:function.
  Method: one of the list, or your own as file.py:name. prepared and generator keep up with a radio. prepared is BPNT-JSMA made ahead, for a transmitter with Hop Patterns; other bursts go to generator, and an fhadv_method tag says which served each. noise and decoy are controls of equal power.
  Prepared Set: a file from "fhadv prepare". One ships for compact, the default key and 4 patterns.
  More Options: the method's other options, such as {"fraction": 0.02}. One that it would not use is an error.
  Preset: of the digital bpnt-jsma. spectral is the fastest, and paper is Algorithm 1 as printed.
  Margin: the lead that the wrong class must reach in a digital attack. More gives a surer verdict, for more power.
  Trim Steps: of the digital bpnt-jsma, those after a win that look for less power. None is the preset's own.
  PSR Cap: most perturbation power over signal power in any window, in dB.
  Over the Air: survive the listener's noise and timing, within the link's band. prepared, generator, the controls and Interleave always do. Without it the attack is the paper's digital one, which works only on the very samples that it made.
  Live Source: when 0.2 s behind, pass samples on unperturbed, tag them fhadv_skipped and say so. Otherwise the block waits and skips nothing.
  Interleave: clean, noise, decoy and attacked bursts in turn, for "fhadv score".
  The attack port describes the attack, for SigMF Sink's metadata port.

  Sample Rate (samples a second) and Origin (Hz from the stream's centre to the plan's 0 Hz) follow the stream's rx_rate and fhadv_origin tags when 0; a value overrules them.

file_format: 1
