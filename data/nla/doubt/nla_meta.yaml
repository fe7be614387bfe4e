d_model: 576
extraction:
  injection_scale: 243.0
  mse_scale: 24.0
extraction_layer_index: 20
kind: nla_model
prompt_templates:
  ar: '

    {explanation}'
  av: '{injection_char}

    '
role: av
schema_version: 2
tokens:
  critic_suffix_ids: null
  injection_char: †
  injection_left_neighbor_id: 1
  injection_right_neighbor_id: 198
  injection_token_id: 20902
