#pragma once

#include "data/option_fields.h"
#include "flatout/train.h"

// Each calls visit("flag-name", member, "help text") for every member. Flags and configuration
// files are made from these lists.

namespace flatout {

template <class Visit>
void for_each_field(ComputeOptions& options, Visit&& visit) {
  visit("device", options.device, "auto, cpu, or reference (slow, for checking)");
  visit("precision", options.precision, "auto or fp32");
  visit("threads", options.threads, "Threads for loading and compute together; 0 takes all");
  visit("fusion", options.fusion, "Merge memory-bound ops into their neighbours");
}

// Leaves out the nested options, and `data`, `pretrained` and `out`, which are no ordinary flags.
template <class Visit>
void for_each_field(TrainOptions& options, Visit&& visit) {
  visit("model", options.model,
        "mlp, cnn, resnet18, resnet34, resnet50, or a model to fine-tune (default: pretrained "
        "resnet18 for photos, cnn for tiny images)");
  visit("val", options.val, "Validation data (default: DATA's own, or else a split)");
  visit("val-split", options.val_split,
        "Share of each class to hold out (default: 0.2 if there is no validation data)");
  visit("classes", options.classes, "File with one class name a line, in output order");
  visit("img-size", options.img_size, "Input size: 224, or 224x320 with the height first");
  visit("fit", options.fit, "How evaluation fits an image to that size: crop or squash");
  visit("epochs", options.epochs, "Passes over the data (default: 10, more for tiny sets)");
  visit("batch-size", options.batch_size, "Images in a step, or auto");
  visit("optimizer", options.optimizer, "adamw or sgd");
  visit("lr", options.lr, "Peak learning rate (default: to suit optimizer, batch and weights)");
  visit("head-lr-factor", options.head_lr_factor,
        "The last layer's rate as a multiple of that (default: 10 when fine-tuning without --lr, "
        "else 1)");
  visit("momentum", options.momentum, "SGD's momentum, or Adam's first beta");
  visit("weight-decay", options.weight_decay, "Default: 0.05 for adamw, 0.0005 for sgd");
  visit("warmup-epochs", options.warmup_epochs,
        "How long the rate rises before its cosine decay (default: 5% of the run)");
  visit("label-smoothing", options.label_smoothing, "Share of each target spread over all classes");
  visit("seed", options.seed, "Decides initial weights, split, order and augmentation");
}

}  // namespace flatout
