// cuDNN loads and unloads libraries as it plans. Once one is gone, the leak checker would report
// what its globals pointed to, so here they stay.
extern "C" int dlclose(void* /*library*/) { return 0; }
