# libberth, and the device checks that run on it.
berth_layer(runtime berth_base berth_dynlib Threads::Threads m)
berth_layer(verify berth_runtime)
