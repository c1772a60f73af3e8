"""Opens PE-AV and PE-A-Frame as Meta's own code saves them, by turning config and tensors into transformers'."""

import re
from typing import Any

import torch
from transformers import DacConfig, ModernBertConfig

from inspector.errors import InspectorError
from inspector.models.base import Setup
from inspector.models.loading.pretrained import load_converted, model_folder
from inspector.models.loading.weights import Weights, checkpoint_file, read_json, read_weights

Config = dict[str, Any]

# Meta's name for a vision tower: timm's name, and the attention heads, which no tensor's shape shows.
TOWERS = {
    "PE-Core-T16-384": ("vit_pe_core_tiny_patch16_384", 3),
    "PE-Core-S16-384": ("vit_pe_core_small_patch16_384", 6),
    "PE-Core-B16-224": ("vit_pe_core_base_patch16_224", 12),
    "PE-Core-L14-336": ("vit_pe_core_large_patch14_336", 16),
    "PE-Core-G14-448": ("vit_pe_core_gigantic_patch14_448", 16),
}
FIXED_FRAMES = 16

# Meta's defaults. Those of transformers differ.
TRANSFORMER = {
    "hidden_size": 1024,
    "intermediate_size": 2752,
    "num_hidden_layers": 16,
    "num_attention_heads": 8,
    "num_key_value_heads": None,
    "max_position_embeddings": 10_000,
    "rms_norm_eps": 1e-5,
    "attention_bias": False,
}
CODEC = {
    "encoder_hidden_size": 64,
    "downsampling_ratios": [2, 8, 10, 12],
    "codebook_size": 1024,
    "codebook_dim": 128,
    "sampling_rate": 48_000,
}
TEXT = {"hidden_size": 1024, "intermediate_size": 2624, "num_hidden_layers": 28, "num_attention_heads": 16}
TEXT_LAYER, OUTPUT_WIDTH = 22, 1024

META_TOWER = "audio_visual_model.visual_model.pe_encoder."
TOWER = "video_model.video_encoder.embedder.vision_model.timm_model."
TOWER_NAMES = {
    "conv1.": "patch_embed.proj.",
    "ln_pre.": "norm_pre.",
    "ln_post.": "norm.",
    "transformer.resblocks.": "blocks.",
    "ln_1.": "norm1.",
    "ln_2.": "norm2.",
    "attn_pool.probe": "attn_pool.latent",
    "attn_pool.layernorm.": "attn_pool.norm.",
    "attn_pool.attn.out_proj.": "attn_pool.proj.",
    "attn.in_proj_": "attn.qkv.",
    "attn.out_proj.": "attn.proj.",
    "mlp.c_fc.": "mlp.fc1.",
    "mlp.c_proj.": "mlp.fc2.",
}
PE_AV_HEADS = {
    "audio_head.": "audio_model.audio_head.",
    "audio_text_head.": "audio_model.text_audio_head.",
    "visual_head.": "video_model.video_head.",
    "visual_text_head.": "video_model.text_video_head.",
    "audio_visual_head.": "audio_video_head.",
    "audio_visual_text_head.": "text_audio_video_head.",
    "visual_plus_text_head.": "video_plus_text_head.",
}
FRAME_HEADS = {"text_head.": "text_audio_head.", "logit_": "text_audio_logit_"}
# transformers has a scale and a bias for each of these scores. Meta has neither, and Inspector uses neither.
PE_AV_SCORES = (
    "audio_model.text_audio",
    "video_model.text_video",
    "audio_video",
    "text_audio_video",
    "audio_plus_text",
    "video_plus_text",
)


def meta_config(setup: Setup) -> Config | None:
    """The config, if it is in Meta's layout. Any of its sections may be left out, but transformers' may not."""
    config = read_json(model_folder(setup) / "config.json")
    is_metas = config.keys() & {"audio_visual_model", "audio_model", "text_model"} or "model_type" not in config
    return config if is_metas else None


def keeps_final_norm(config: Config) -> bool:
    """Meta takes a text layer's output as it is, unless that layer is the last."""
    depth = ModernBertConfig(**(config.get("text_model") or TEXT)).num_hidden_layers
    return config.get("nth_text_layer", TEXT_LAYER) in (None, depth)


def frame_count(config: Config) -> int | None:
    return FIXED_FRAMES if _section(config, "audio_visual_model", "visual_model").get("fixed_len_video") else None


def load_pe_a_frame(kind: Any, config: Config, setup: Setup) -> Any:
    weights = _read(setup, "audio_model.", "PE-A-Frame")
    converted = kind.config_class(
        audio_config=_audio(_section(config, "audio_model")), text_config=_text(config, setup)
    )
    weights = weights.renamed([*_audio_names("audio_model.", "audio_encoder."), *FRAME_HEADS.items()])
    return load_converted(kind, converted, _trimmed(weights, "audio_encoder.", converted), setup)


def load_pe_av(kind: Any, config: Config, setup: Setup) -> Any:
    weights, parts = _read(setup, "audio_visual_model.audio_model.", "PE-AV"), _section(config, "audio_visual_model")
    tower = _tower(_section(parts, "visual_model").get("pe_encoder", "PE-Core-L14-336"), weights)
    encoders = _transformer(_section(parts, "audio_visual_transformer")) | {
        "audio_config": _audio(_section(parts, "audio_model")),
        "video_config": _transformer(_section(parts, "visual_model", "visual_transformer")) | {"vision_config": tower},
    }
    converted = kind.config_class(audio_video_config=encoders, text_config=_text(config, setup))
    converted.audio_video_config.video_config.vision_config.num_labels = tower["num_classes"]

    visual, video = "audio_visual_model.visual_model.", "video_model.video_encoder."
    both, joint = "audio_visual_model.audio_visual_transformer.", "audio_video_encoder."
    names = [
        *_audio_names("audio_visual_model.audio_model.", "audio_model.audio_encoder."),
        *_transformer_names(f"{visual}visual_transformer.", video),
        (visual, f"{video}embedder."),
        (f"{both}modality_aligner.conv.", f"{joint}embedder.video_proj."),
        (f"{both}modality_aligner.layer_norm.", f"{joint}embedder.video_norm."),
        *((both + name, f"{joint}embedder.{name}") for name in ("concat_modality_proj.", "data_proj.")),
        *_transformer_names(both, joint),
        *PE_AV_HEADS.items(),
    ]
    tensors = _trimmed(weights.without(re.escape(META_TOWER)).renamed(names), "audio_model.audio_encoder.", converted)
    tensors.update(_tower_tensors(weights.under(META_TOWER)))
    tensors.update({f"{score}_logit_{part}": torch.zeros(1) for score in PE_AV_SCORES for part in ("scale", "bias")})
    return load_converted(kind, converted, tensors, setup)


def _read(setup: Setup, audio_prefix: str, title: str) -> Weights:
    weights = read_weights([checkpoint_file(setup, "model.safetensors")])
    if not any(key.startswith(f"{audio_prefix}dac_vae_encoder.") for key in weights):
        weights.refuse(f"has a config in Meta's layout, but not the tensors of Meta's {title}")
    return weights


def _section(config: Config, *path: str) -> Config:
    for key in path:
        config = config.get(key) or {}
    return config


def _transformer(stated: Config) -> Config:
    config: Config = {key: stated.get(key, default) for key, default in TRANSFORMER.items()}
    theta = max(10_000, 2 * config["max_position_embeddings"])  # Meta never reads the rope_theta that it saves
    return config | {
        "num_key_value_heads": config["num_key_value_heads"] or config["num_attention_heads"],
        "head_dim": config["hidden_size"] // config["num_attention_heads"],
        "rope_parameters": {"rope_type": "default", "rope_theta": theta},
    }


def _audio(stated: Config) -> Config:
    codec = DacConfig(**(stated.get("dac_vae_encoder") or CODEC))
    return _transformer(_section(stated, "audio_transformer")) | {"dac_config": codec}


def _text(config: Config, setup: Setup) -> Any:
    text = ModernBertConfig(**(config.get("text_model") or TEXT))
    if (width := config.get("output_dim", OUTPUT_WIDTH)) != text.hidden_size:
        raise InspectorError(
            f"{model_folder(setup)}: has an output_dim of {width} and a text width of "
            f"{text.hidden_size}, which transformers cannot build. Wrap the model in a plug-in."
        )
    if not keeps_final_norm(config):
        text.num_hidden_layers = config.get("nth_text_layer", TEXT_LAYER)
        text.layer_types = (text.layer_types or [])[: text.num_hidden_layers]
    return text


def _tower(name: str, weights: Weights) -> Config:
    if name not in TOWERS:
        raise InspectorError(
            f"{weights.file.parent}: has the unknown vision tower {name!r}. Name a checkpoint with one of "
            f"{', '.join(TOWERS)}."
        )
    architecture, heads = TOWERS[name]
    width, output_width = weights[f"{META_TOWER}proj"].shape
    depth = weights.count(rf"{re.escape(META_TOWER)}transformer\.resblocks\.(\d+)\.")
    return {
        "model_type": "timm_wrapper",
        "architecture": architecture,
        "global_pool": "map",
        "do_pooling": True,
        "num_classes": output_width,
        "model_args": {"embed_dim": width, "depth": depth, "num_heads": heads},
    }


def _transformer_names(old: str, new: str) -> list[tuple[str, str]]:
    return [
        (f"{old}embeddings.cls_token", f"{new}patch_embedder.class_embedding"),
        (f"{old}embeddings.", f"{new}patch_embedder."),
        (old, new),
    ]


def _audio_names(old: str, new: str) -> list[tuple[str, str]]:
    return [
        *_transformer_names(f"{old}audio_transformer.", new),
        (f"{old}dac_vae_encoder.encoder.", f"{new}embedder.dac_encoder."),
        (f"{old}dac_vae_encoder.bottleneck.in_proj.", f"{new}embedder.bottleneck."),
        (f"{old}dac_vae_encoder.", f"{new}embedder."),
        (old, f"{new}embedder."),
    ]


def _trimmed(weights: Weights, audio: str, config: Any) -> Weights:
    """Without what only Meta stores: the later text layers, and all of the codec's bottleneck but its mean."""
    bottleneck = f"{audio}embedder.bottleneck."
    weights = weights.without(re.escape(f"{bottleneck}out_proj."))
    for layer in range(config.text_config.num_hidden_layers, weights.count(r"text_model\.layers\.(\d+)\.")):
        weights = weights.without(rf"text_model\.layers\.{layer}\.")
    for key in (f"{bottleneck}weight", f"{bottleneck}bias"):
        weights[key] = weights[key].chunk(2)[0]
    return weights


def _tower_tensors(tower: Weights) -> dict[str, torch.Tensor]:
    width, output_width = tower["proj"].shape
    tensors = {"head.bias": torch.zeros(output_width)}
    for key, tensor in tower.items():
        if key == "proj":
            tensors["head.weight"] = tensor.T.contiguous()
        elif key == "class_embedding":
            tensors["cls_token"] = tensor[None, None]
        elif key == "positional_embedding":
            tensors["pos_embed"] = tensor[None]
        elif (part := key.removeprefix("attn_pool.attn.in_proj_")) != key:
            tensors[f"attn_pool.q.{part}"], tensors[f"attn_pool.kv.{part}"] = tensor[:width], tensor[width:]
        else:
            name = key
            for old, new in TOWER_NAMES.items():
                name = name.replace(old, new)
            tensors[name] = tensor
    return {TOWER + name: tensor for name, tensor in tensors.items()}
