#pragma once

#include "flatout/data.h"

namespace flatout {

// Each calls visit("flag-name", member, "help text") for every member. Flags and configuration
// files are made from these lists.

template <class Visit>
void for_each_field(ReadOptions& options, Visit&& visit) {
  visit("images", options.images, "Folder of the images that a label table names");
  visit("label-column", options.label_column, "The table's column that holds the labels");
  visit("label-pattern", options.label_pattern,
        "Regular expression whose first group finds the label in a file's name");
  visit("group-column", options.group_column,
        "The table's column, such as a patient, whose images stay on one side of the split");
  visit("bands", options.bands,
        "One or three bands to use, such as 4 or 4,3,2 (default: the model's, or grey or RGB)");
  visit("pixel-range", options.pixel_range,
        "Values of 16-bit and float images that become black and white, such as 0,4095 (default: "
        "the model's, or found in the training images)");
  visit("alpha", options.alpha,
        "Transparent parts: white, black, drop, or contrast: white unless the drawing is (default: "
        "the model's, or contrast)");
}

template <class Visit>
void for_each_field(PreprocessingOptions& options, Visit&& visit) {
  visit("mean", options.mean, "Mean that the weights expect, such as 0.485,0.456,0.406");
  visit("std", options.std, "Deviation that the weights expect, such as 0.229,0.224,0.225");
  visit("crop-pct", options.crop_pct, "Share of the shorter side that evaluation keeps");
}

template <class Visit>
void for_each_field(DataOptions& options, Visit&& visit) {
  visit("cache", options.cache, "Memory for keeping images between epochs: auto, off or a size");
  visit("cache-form", options.cache_form,
        "What the cache keeps: encoded (files), pixels (decoded and shrunken) or auto");
  visit("decode", options.decode,
        "exact (as Pillow does), fast, or auto: fast for training, exact for evaluation");
  visit("strict", options.strict, "Stop at the first unreadable image");
  visit("max-skipped", options.max_skipped,
        "Stop when more than this share of the images, and more than 20, are unreadable");
  visit("gpu-cache", options.gpu_cache,
        "Keep training images in GPU memory: on, off, or auto: if they fit");
  visit("gpu-decode", options.gpu_decode,
        "Share of the training JPEGs that the GPU decodes (default: measured)");
}

template <class Visit>
void for_each_field(AugmentOptions& options, Visit&& visit) {
  visit("augment", options.augment, "Preset: auto, none, shift, crop, imagenet or strong");
  visit("crop-scale", options.crop_scale,
        "Least share of the image that a random resized crop keeps; 1 turns it off");
  visit("pad", options.pad, "Pad-and-crop: shift by up to this many pixels");
  visit("hflip", options.hflip, "Probability of a left-right flip");
  visit("vflip", options.vflip, "Probability of a top-bottom flip");
  visit("rotate", options.rotate, "Rotate by up to this many degrees");
  visit("color-jitter", options.color_jitter,
        "Vary brightness, contrast and saturation by up to this share");
  visit("trivial-augment", options.trivial_augment, "Apply one random TrivialAugment operation");
  visit("erase", options.erase, "Probability of covering a random rectangle with noise");
  visit("mixup", options.mixup, "Mixup's alpha; 0 turns it off");
  visit("cutmix", options.cutmix, "CutMix's alpha; 0 turns it off");
  visit("balance-classes", options.balance_classes, "Draw every class equally often");
}

}  // namespace flatout
