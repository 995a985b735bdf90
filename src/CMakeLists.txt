# One library per layer; a layer may use only those it names here.
flatout_layer(base fmt::fmt Threads::Threads)
flatout_layer(image flatout_base PkgConfig::hwy JPEG::JPEG PNG::PNG TIFF::TIFF GIF::GIF
              PkgConfig::webp)
flatout_layer(data flatout_image ZLIB::ZLIB)
flatout_layer(store flatout_base nlohmann_json::nlohmann_json CURL::libcurl)
