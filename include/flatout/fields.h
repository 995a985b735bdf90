#pragma once

#include "flatout/inference.h"
#include "flatout/train.h"

// Each calls visit("flag-name", member, "help text") for every member. The command line's flags,
// the keys of configuration files and Python's keyword arguments are all made from these lists.

namespace flatout {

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
  visit("multi-label", options.multi_label,
        "An image may have several labels (default: if the table clearly says so)");
  visit("frames", options.frames,
        "Frames to take from each video or folder of frames (default: the model's, or 8 for "
        "videos)");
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

template <class Visit>
void for_each_field(ComputeOptions& options, Visit&& visit) {
  visit("device", options.device,
        "auto, cpu, cuda, cuda:1, cuda:0,1 (a rank on each), or reference (slow, for checking)");
  visit("precision", options.precision, "fp32, tf32, fp16, bf16, or auto: the device's fastest");
  visit("threads", options.threads,
        "Threads for loading and compute together, divided among a host's ranks; 0 takes all");
  visit("fusion", options.fusion, "Merge memory-bound ops into their neighbours");
  visit("winograd", options.winograd,
        "On a CPU, use fewer products for 3x3, 5x5 and large 1x1 convolutions");
  visit("memory-limit", options.memory_limit,
        "Most memory to use on the host, and on a GPU, such as 4GB");
}

template <class Visit>
void for_each_field(RankOptions& options, Visit&& visit) {
  visit("ranks", options.ranks,
        "Processes to start, each with a device; 0 takes those of mpirun or --device");
  visit("comm", options.comm,
        "How gradients travel: auto, allreduce, server, sharded, host or factors");
  visit("compress-gradients", options.compress_gradients, "Send gradients as bf16");
  visit("sync-batch-norm", options.sync_batch_norm,
        "Batch norm uses the whole batch, not its rank's part");
  visit("rank-timeout", options.rank_timeout, "End the job if a rank is waited for this long");
}

template <class Visit>
void for_each_model_field(TrainOptions& options, Visit&& visit) {
  visit("model", options.model,
        "A built-in network (`flatout models` lists them), a network file, or a model to "
        "fine-tune (default: pretrained DINOv2 in stages, or cnn for tiny grey images)");
  visit("time-head", options.time_head,
        "What joins a clip's frames: motion, pool, lstm or bilstm (default: the better of motion "
        "and bilstm in stages, or else bilstm)");
  visit("effort", options.effort,
        "How far training in stages goes: quick, normal (the default) or best");
  visit("folds", options.folds, "Also give a score by cross-validation in this many parts");
  visit("val", options.val, "Validation data (default: DATA's own, or else a split)");
  visit("val-split", options.val_split,
        "Share of each class to hold out (default: 0.2 if there is no validation data)");
  visit("test", options.test, "Data to score once, at the end (default: DATA's own test part)");
  visit("score-seen", options.score_seen,
        "Also validate on images that the starting model was trained on");
  visit("classes", options.classes, "File with one class name a line, in output order");
  visit("img-size", options.img_size, "Input size: 224, or 224x320 with the height first");
  visit("fit", options.fit, "How evaluation fits an image to that size: crop or squash");
  for_each_field(options.preprocessing, visit);
  for_each_field(options.reading, visit);
}

template <class Visit>
void for_each_recipe_field(TrainOptions& options, Visit&& visit) {
  visit("epochs", options.epochs, "Passes over the data (default: 10, more for tiny sets)");
  visit("batch-size", options.batch_size, "Images in a step, over all ranks, or auto");
  visit("micro-batch", options.micro_batch,
        "Most images in memory at once; a larger batch accumulates its gradients");
  visit("optimizer", options.optimizer, "adamw, adam, sgd or nesterov");
  visit("lr", options.lr, "Peak learning rate (default: to suit optimizer, batch and weights)");
  visit("head-lr-factor", options.head_lr_factor,
        "The head's rate as a multiple of that (default: 1, or 10 where fine-tuning can take it)");
  visit("lr-factor", options.lr_factor, "Such multiples for any layers: fc=5,conv1..layer2=0.1");
  visit("layer-decay", options.layer_decay,
        "Multiplies the rate once more for each block that lies before the head");
  visit("freeze", options.freeze,
        "Layers to keep as they are: none, backbone, or conv1..layer2,*.bn1");
  visit("momentum", options.momentum, "SGD's momentum, or Adam's first beta");
  visit("beta2", options.beta2, "Adam's second beta");
  visit("opt-eps", options.opt_eps, "Adam's epsilon");
  visit("weight-decay", options.weight_decay, "Default: 0.05 for adamw, 0 for adam, else 0.0005");
  visit("schedule", options.schedule, "How the rate falls: cosine, step or constant");
  visit("warmup-epochs", options.warmup_epochs,
        "How long the rate rises first (default: 5% of the run for cosine, else 0)");
  visit("decay-epochs", options.decay_epochs,
        "For step: epochs between drops (default: a third of the run)");
  visit("decay-rate", options.decay_rate, "For step: what each drop multiplies the rate by");
  visit("progressive", options.progressive,
        "Train the early epochs on smaller images (default: from random weights, unless --img-size "
        "is given)");
  visit("label-smoothing", options.label_smoothing, "Share of each target spread over all classes");
  visit("drop-path", options.drop_path,
        "Probability of skipping the last residual branch; earlier ones have less");
  visit("class-weights", options.class_weights,
        "Weights in the loss: none, balanced, cat=2,dog=0.5, or a number for each class");
  visit("clip-grad", options.clip_grad, "Largest norm of the whole gradient; 0 turns it off");
  visit("ema", options.ema,
        "Validate and save a moving average of the weights, with this decay; 0 turns it off");
  visit("seed", options.seed, "Decides initial weights, split, order, augmentation and dropout");
}

template <class Visit>
void for_each_stopping_field(TrainOptions& options, Visit&& visit) {
  visit("val-every", options.val_every, "Steps between validations; 0 validates after each epoch");
  visit("patience", options.patience,
        "Stop after this many validations without a better top-1; 0 never does");
  visit("time-limit", options.time_limit, "Validate, save and stop after such as 90s, 15m or 2h");
  visit("checkpoint-every", options.checkpoint_every, "Longest time between checkpoints");
}

// All that a configuration holds.
template <class Visit>
void for_each_field(TrainOptions& options, Visit&& visit) {
  visit("data", options.data, "");
  visit("pretrained", options.pretrained, "");
  visit("out", options.out, "");
  for_each_model_field(options, visit);
  for_each_recipe_field(options, visit);
  for_each_stopping_field(options, visit);
  for_each_field(options.loading, visit);
  for_each_field(options.augmentation, visit);
  for_each_field(options.compute, visit);
  for_each_field(options.distribution, visit);
}

template <class Visit>
void for_each_input_field(InferenceOptions& options, Visit&& visit) {
  visit("classes", options.classes, "File that renames the model's classes, one a line");
  visit("img-size", options.img_size, "Input size: 224 or 224x320 (default: the model's)");
  visit("fit", options.fit, "crop or squash (default: the model's)");
  visit("batch-size", options.batch_size, "Images in a step, or auto");
  for_each_field(options.preprocessing, visit);
  for_each_field(options.reading, visit);
}

}  // namespace flatout
