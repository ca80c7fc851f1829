/* A JVMTI agent that leaks when Leaks.java asks it to. */
#include "../programs/steps.h"

#include <jvmti.h>
#include <malloc.h>

#define BLOCKS 11

static jvmtiEnv *jvmti;
static unsigned char *held[BLOCKS + 1];

/* NOLINTNEXTLINE(readability-non-const-parameter): jvmti.h declares it so. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options,
                                    void *reserved) // NOLINT: as declared
{
    (void)options;
    (void)reserved;
    return (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2);
}

/* It forgets every other block, and a string that the JVM allocated on its behalf. */
JNIEXPORT jlong JNICALL Java_Leaks_provokeAgent(JNIEnv *env, jclass class)
{
    (void)env;
    jlong bytes = 0;
    for (int i = 0; i < BLOCKS; i++) {
        unsigned char *returned;
        REQUIRE((*jvmti)->Allocate(jvmti, 5003, &returned) == JVMTI_ERROR_NONE);
        REQUIRE((*jvmti)->Allocate(jvmti, 1001 + i, &held[i]) == JVMTI_ERROR_NONE);
        REQUIRE((*jvmti)->Deallocate(jvmti, returned) == JVMTI_ERROR_NONE);
        bytes += 1001 + i;
    }
    REQUIRE((*jvmti)->GetClassSignature(jvmti, class, (char **)&held[BLOCKS], NULL) ==
            JVMTI_ERROR_NONE);
    return bytes + (jlong)strlen((char *)held[BLOCKS]) + 1;
}

/* Only with NMT off: it puts a header before each block. */
JNIEXPORT jlong JNICALL Java_Leaks_agentUsableBytes(JNIEnv *env, jclass class)
{
    (void)env;
    (void)class;
    jlong bytes = 0;
    for (size_t i = 0; i < COUNT_OF(held); i++)
        bytes += (jlong)malloc_usable_size(held[i]);
    return bytes;
}
