/* The JNI side of Native.java. */
#include "../programs/steps.h"

#include <jni.h>
#include <sys/mman.h>

static void record(JNIEnv *env, jclass class, jint size)
{
    (*env)->CallStaticVoidMethod(env, class,
                                 (*env)->GetStaticMethodID(env, class, "record", "(I)V"), size);
}

static SITE void leak_in_c(size_t size)
{
    keep(memset(keep(malloc(size)), 1, size));
}

JNIEXPORT void JNICALL Java_Native_leak(JNIEnv *env, jclass class, jint size)
{
    if (!size)
        return;
    record(env, class, size);
    leak_in_c(size);
    keep(NULL);
}

JNIEXPORT void JNICALL Java_Native_map(JNIEnv *env, jclass class, jint size)
{
    if (!size)
        return;
    record(env, class, size);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    keep(memset(pages, 1, size));
}

JNIEXPORT void JNICALL Java_Native_callBack(JNIEnv *env, jclass class, jobject task)
{
    (void)class;
    if (!task)
        return;
    jmethodID run = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, task), "run", "()V");
    (*env)->CallVoidMethod(env, task, run);
    keep(NULL);
}
